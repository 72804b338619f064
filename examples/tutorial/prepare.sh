# Source this from the top of tfward's clone. It makes two repositories in a new directory, and changes to the estate.
examples="$PWD/examples/tutorial"
work="$(mktemp -d)"

git init -q "$work/platform/network"
for version in 1.0.0 2.0.0; do
  cp "$examples/network-$version/main.tf" "$work/platform/network"
  git -C "$work/platform/network" add --all
  git -C "$work/platform/network" commit -qm "Release $version"
  git -C "$work/platform/network" tag "v$version"
done

# In this shell only, git reads the example host from that directory.
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$work/.insteadOf" GIT_CONFIG_VALUE_0=https://git.example.com/

cp -R "$examples/estate" "$work/estate"
cd "$work/estate" || return
git init -q
git add --all
git commit -qm "Add two roots"
