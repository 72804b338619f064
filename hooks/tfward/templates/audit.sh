# A Terraform Stack cannot be audited, and fails the job unless this is true.
skip_stacks=false

audit() {
  kind=$1 tool=$2 directory="./$3"
  set -- init -backend=false -input=false
  if [ -e "$directory/.terraform.lock.hcl" ]; then set -- "$@" -lockfile=readonly; fi
  if [ "$kind" = terragrunt-stack ]; then set -- stack run -- "$@"; fi
  if [ "$kind" = plain ]; then
    "$tool" -chdir="$directory" "$@" || return
  else
    (cd "$directory" && TG_TF_PATH="$tool" TG_NON_INTERACTIVE=true terragrunt "$@") || return
  fi
  tfward audit --format <<format>> "$directory"
}

roots="$(mktemp)" failures="$(mktemp)" count=0
tfward list --roots >"$roots" || echo "Failed: tfward list --roots" >>"$failures"
while IFS="$(printf '\t')" read -r kind tool root; do
  if [ "$kind" != stack ]; then
    count=$((count + 1))
    printf 'Auditing %s\n' "$root"
    audit "$kind" "$tool" "$root" </dev/null || printf 'Failed: %s\n' "$root" >>"$failures"
  elif [ "$skip_stacks" = true ]; then
    printf 'Skipped the Stack in %s\n' "$root"
  else
    printf 'Failed: %s is a Terraform Stack. To pass over it, set skip_stacks=true\n' "$root" >>"$failures"
  fi
done <"$roots"
if [ "$count" -eq 0 ]; then echo "Failed: there is no root to audit" >>"$failures"; fi
echo "Roots audited: $count"
cat "$failures"
test ! -s "$failures"
