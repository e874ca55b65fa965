# This runs once in each task's image, in the checkout. The caller sets $start and $litter.
set -eu
export HOME=/nonexistent XDG_CONFIG_HOME= GIT_CONFIG_NOSYSTEM=1 GIT_DIR=$PWD/.git GIT_WORK_TREE=$PWD

# Later history may hold the fix. Only the current branch and the earlier tags stay, since packages take their
# version from those.
git rev-parse --verify HEAD >/dev/null
git reset --quiet
for remote in $(git remote); do git config --remove-section "remote.$remote"; done
git for-each-ref --format='%(refname)' --merged=HEAD refs/tags >.git/kept-refs
git symbolic-ref --quiet HEAD >>.git/kept-refs || true
git for-each-ref --format='%(refname)' | grep -vxFf .git/kept-refs | sed 's/^/delete /' | git update-ref --no-deref --stdin

# A new store of objects is safer than pruning, which spares kept packs and those of another repository.
mkdir -p .git/kept-objects/pack .git/kept-objects/info
{ echo HEAD; cat .git/kept-refs; } | git pack-objects --quiet --revs --delta-base-offset .git/kept-objects/pack/pack >/dev/null
(
  cd .git
  rm -rf objects kept-refs logs worktrees lost-found rr-cache rebase-* info/refs ./*_HEAD ./*_MSG COMMIT_EDITMSG
  mv kept-objects objects
)

# The tree is not that of any commit, so record it as it is. The record has a repository of its own, which survives
# whatever an agent does to the checkout's. It holds each file's bytes as they are.
mkdir -p "$start/info" "$start/objects" "$start/refs"
git ls-files -z --stage >"$start/tracked"
{ cat .git/info/exclude 2>/dev/null || true; printf '\n%s\n' "$litter"; } >"$start/info/exclude"
echo '* -text -filter -ident !eol !working-tree-encoding' >"$start/info/attributes"
echo 'ref: refs/heads/main' >"$start/HEAD"
export GIT_DIR=$start
git update-index -z --index-info <"$start/tracked" # A tracked file counts even if .gitignore matches it.
git add --all --ignore-errors || [ $? = 1 ]
git update-ref refs/tags/start "$(git write-tree)"
git ls-files -z --others >"$start/ignored"
