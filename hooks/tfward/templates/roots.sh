git -c core.quotePath=off ls-files ':(glob)**/.terraform.lock.hcl' | while IFS= read -r lock; do
  root="$(dirname "./$lock")"
  if [ -e "$root/terragrunt.hcl" ]; then continue; fi
  <<tool>> -chdir="$root" init -backend=false -input=false -lockfile=readonly </dev/null || exit
  tfward audit --format <<format>> "$root" || exit
done
