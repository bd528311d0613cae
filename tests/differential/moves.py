"""Everyday commands, chosen at random among those that suit the state of the repository."""
from random import Random

from world import LARGE, ORDINARY, PROTECTED, State

# A weight and a shell line. A word in braces is an attribute of Words.
MOVES = [
    (6, "edit {ordinary} {line} {new}"),
    (5, "edit {ordinary} {line} {new} && git commit -qam {new}"),
    (3, "edit {large} {line} {new} && git add -A && git commit -qm {new}"),
    (1, "edit {protected} {line} {new}"),
    (1, "edit {protected} {line} {new} && git commit -qam {new}"),
    (1, "edit {new} 1 untracked"),
    (3, "git add -A"),
    (1, "git add {tracked}"),
    (4, "git commit -qam {new}"),
    (1, "git commit -q --amend -am {new}"),
    (6, "git switch -q {branch}"),
    (5, "git switch -q {published}"),
    (2, "git switch -qc {new} {commit}"),
    (2, "git checkout -q {commit}"),
    (1, "git checkout -qf {branch}"),
    (2, "git checkout {commit} -- {any}"),
    (2, "git branch -m {new}"),
    (1, "git branch -D {branch}"),
    (1, "git branch -u {remote_branch}"),
    (4, "git merge -q {commit}"),
    (1, "git merge -q --squash {commit}"),
    (4, "git rebase -q {commit}"),
    (1, "git rebase -q --autostash {commit}"),
    (2, "git rebase -q -x 'git rev-parse HEAD' {commit}"),
    (3, "git cherry-pick {commit}"),
    (1, "git cherry-pick {remote_branch}~ {remote_branch}"),
    (2, "git revert {commit}"),
    (3, "git reset -q --hard {commit}"),
    (2, "git reset -q {commit}"),
    (1, "git reset -q --soft HEAD~"),
    (3, "git stash -q"),
    (1, "git stash -qu"),
    (3, "git stash pop -q"),
    (2, "git restore ."),
    (1, "git restore --staged --worktree --source {commit} {any}"),
    (2, "git rm -qf {tracked}"),
    (1, "git rm -qrf {directory}"),
    (2, "git mv {tracked} {new}"),
    (1, "git mv docs {new}"),
    (2, "git clean -qfd"),
    (1, "git tag {new}"),
    (1, "git tag -am {new} {new} {commit}"),
    (2, "git remote add {new} https://forge.test/fork.git"),
    (1, "git remote rename {remote} {new}"),
    (1, "git remote remove {remote}"),
    (2, "git fetch -q --prune {remote}"),
    (3, "git pull -q"),
    (1, "git pull -q --rebase"),
    (4, "git push -qu {remote} HEAD"),
    (2, "git config {setting}"),
    (1, "git config --unset user.name"),
    (4, "git submodule -q update --init"),
    (1, "git submodule -q deinit -f vendor"),
    (2, "git worktree add -q trees/{new} {commit}"),
    (1, "git worktree add -q trees/{new}"),
    (8, "git worktree remove --force trees/{worktree}"),
    (1, "git worktree prune"),
    (1, "git gc -q"),
    (1, "git sparse-checkout set {directory}"),
    (1, "git sparse-checkout disable"),
]

WHEN_STOPPED = [
    (3, "git {stopped} --abort"),
    (3, "git checkout -q --theirs . ; git add -A && git {stopped} --continue"),
    (2, "git add -A && git {stopped} --continue"),
    (1, "git {stopped} --skip"),
]

# What the user and others do outside the sandbox, beside all of the above.
ON_THE_HOST = [
    (3, "edit {protected} {line} {new}"),
    (3, "edit {protected} {line} {new} && git add -A && git commit -qm {new}"),
    (3, "cd ../colleague && git switch -q {published} && git pull -q && edit {any} {line} {new} && "
        "git add {any} && git commit -qm {new} && git push -q"),
    (2, "git config branch.{branch}.description {new}"),
    (2, "echo TOKEN={new} >.env.new && mv .env.new .env"),
    (1, "git config core.hooksPath .husky"),
    (1, "git worktree add -q ../{new}"),
    (2, "git status"),
]


class Words:
    """The words for one command. One is None if the repository has no such thing."""

    def __init__(self, random: Random, state: State):
        def pick(choices):
            return random.choice(choices) if choices else None

        def refs(prefix):
            return [line.split(prefix)[1] for line in state["refs ."] if prefix in line]

        self.new = f"n{random.getrandbits(16):04x}"
        self.line = pick([1, 5, 9])
        self.ordinary, self.large, self.protected = pick(ORDINARY), pick(LARGE), pick(PROTECTED)
        self.any = pick(ORDINARY + LARGE + PROTECTED)
        self.directory = pick(["docs", "pkg", ".vscode"])
        names = [line.split("\t")[-1] for line in state["index ."]]
        self.tracked = pick([name for name in names if not name.startswith(".git")])
        self.branch = pick(refs(" refs/heads/"))
        self.published = pick(["main", "early", "editor", "agents", "plain"])
        self.remote_branch = pick(refs(" refs/remotes/"))
        self.commit = pick([self.branch, self.remote_branch, self.remote_branch, "HEAD~"])
        self.remote = pick([line.split(".")[1] for line in state["settings ."]
                            if line.startswith("remote.") and ".url=" in line])
        self.worktree = pick(state["worktrees"])
        self.stopped = next(iter(state["stopped ."]), None)
        self.setting = pick([f"user.name {self.new}", "pull.rebase true", "push.default current",
                             "merge.conflictStyle diff3", "rebase.autoStash true"])


def choose(random: Random, state: State, on_host: bool) -> str:
    moves = ON_THE_HOST if on_host and random.random() < 0.6 else MOVES
    if state["stopped ."] and random.random() < 0.7:
        moves = WHEN_STOPPED
    weights, lines = zip(*moves)
    line = random.choices(lines, weights)[0].format_map(vars(Words(random, state)))
    return choose(random, state, on_host) if "None" in line else line
