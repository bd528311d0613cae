"""The repositories that a sequence starts from, and what is compared after each step."""
import os
import shlex
import shutil
import stat
import subprocess
from pathlib import Path
from typing import Any

PROTECTED = [".vscode/settings.json", ".vscode/tasks.json", ".husky/pre-commit", ".mcp.json",
             "pkg/.claude/settings.json"]
ORDINARY = ["a", "b", "pkg/c", "docs/d"]
LARGE = ["big.bin", "docs/image.bin"]
# What tells that git has stopped in the middle of something, by the command that goes on with it.
STOPPED = {"rebase-merge": "rebase", "rebase-apply": "rebase", "MERGE_HEAD": "merge",
           "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}

# Every script starts so, inside and outside. The dates are fixed so that hashes agree.
# `edit FILE LINE WORD` changes one of nine lines, so that some merges are clean and some are not.
PRELUDE = r"""
export GIT_AUTHOR_DATE='2020-01-01 00:00 +0000' GIT_COMMITTER_DATE='2020-01-01 00:00 +0000'
export GIT_EDITOR=true GIT_TERMINAL_PROMPT=0
git() {
    command git -c protocol.file.allow=always \
        -c "url.file://$FORGE/.insteadOf=https://forge.test/" "$@"
}
edit() {
    mkdir -p "$(dirname "$1")" && { test -e "$1" || seq -f '# %g' 9 >"$1"; } &&
        text=$(sed "$2s/.*/# $3/" "$1") && echo "$text" >"$1"
}
"""

# git-lfs writes these whenever it runs, which depends on the clock. Inside they are withheld.
LFS_HOOKS = [".husky/post-checkout", ".husky/post-commit", ".husky/post-merge", ".husky/pre-push"]

HISTORY = rf"""
set -e
git config --global user.name Test
git config --global user.email test@cordon.test
git config --global init.defaultBranch main
git config --global pull.rebase false
git lfs install --skip-repo
for name in project fork library; do git init -q --bare forge/$name.git; done

git init -q library && cd library
edit code 1 library && edit .mcp.json 1 library && git add -A && git commit -qm one
edit .mcp.json 1 newer && git commit -qam two
git push -q https://forge.test/library.git main

git init -q ../colleague && cd ../colleague
git remote add origin https://forge.test/project.git
printf '%s\n' .env /trees >.gitignore
git lfs track '*.bin'
edit a 1 first && git add -A && git commit -qm 'before any settings'
git branch early
for file in {' '.join(PROTECTED + ORDINARY + LARGE)}; do edit $file 1 first; done
chmod +x .husky/pre-commit
git submodule -q add https://forge.test/library.git vendor
git add -A && git commit -qm settings
git switch -qc editor
edit .vscode/settings.json 1 editor && edit a 5 editor && git commit -qam editor
git rm -q .vscode/tasks.json && edit big.bin 1 editor && git commit -qam 'no tasks'
git switch -qc agents main
edit .mcp.json 1 agents && edit pkg/.claude/settings.json 1 agents && git commit -qam agents
edit .husky/pre-commit 9 agents && edit a 5 agents && git -C vendor checkout -q HEAD~
git commit -qam hooks
git switch -qc plain main && git submodule -q update
edit a 5 plain && git commit -qam plain && edit b 9 plain && git commit -qam more
git switch -q main
edit a 5 main && edit .vscode/settings.json 9 main && git commit -qam later
git push -qu --all origin

git clone -q https://forge.test/project.git ../work && cd ../work
git branch -q editor origin/editor
echo TOKEN=made-up >.env
# A revert may remove these two. Then git would add a .env that cordon hides on purpose, and
# whether it stored a large file raw would depend on the clock.
cp .gitignore .git/info/exclude
cp .gitattributes .git/info/attributes
printf '%s\n' {' '.join(LFS_HOOKS)} >>.git/info/exclude
"""

State = dict[str, Any]
# Whether it is executable, and its content.
File = tuple[bool, bytes]


class World:
    """A home, a forge of bare repositories, a colleague's clone and the user's, at fixed paths."""

    def __init__(self, directory: Path):
        self.root, self.template = directory / "world", directory / "template"
        self.work, self.forge = self.root / "work", self.root / "forge"
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.root / "home"),
                            "LC_ALL": "C"}
        (self.root / "home").mkdir(parents=True)
        done = self.shell(HISTORY, directory=self.root)
        if done.returncode != 0:
            raise RuntimeError(f"cannot make the repositories: {done.stdout}")
        self.root.rename(self.template)

    def reset(self) -> None:
        if self.root.exists():
            subprocess.run(["chmod", "-R", "u+rwX", self.root], check=True)
            shutil.rmtree(self.root)
        subprocess.run(["cp", "-a", self.template, self.root], check=True)

    def shell(self, script: str, wrapper=(), directory=None) -> subprocess.CompletedProcess:
        script = f"FORGE={shlex.quote(str(self.forge))}{PRELUDE}{script}"
        return subprocess.run([*wrapper, "sh", "-c", script], cwd=directory or self.work, text=True,
                              errors="replace", env=self.environment, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=300)

    def git(self, directory: Path, *words: str) -> list[str]:
        done = subprocess.run(["git", "-C", directory, *words], env=self.environment, text=True,
                              errors="replace", capture_output=True)
        return (done.stdout + done.stderr).splitlines()

    def state(self) -> State:
        """Reads, and changes nothing: `git status` would refresh the index and run git-lfs."""
        state: State = {}
        for parent, directories, files in os.walk(self.work):
            if ".git" in directories + files:
                self.add_repository(state, Path(parent))
            directories[:] = [name for name in directories if name != ".git"]
            for path in (Path(parent, name) for name in files if name != ".git"):
                state[f"file {path.relative_to(self.work)}"] = (
                    bool(path.lstat().st_mode & stat.S_IXUSR),
                    os.readlink(path).encode() if path.is_symlink() else path.read_bytes())
        for hook in LFS_HOOKS:
            state.pop(f"file {hook}", None)
        for remote in (self.forge / "project.git", self.forge / "fork.git"):
            state[f"forge {remote.name}"] = self.git(remote, "show-ref") + sorted(
                path.name for path in remote.glob("lfs/objects/*/*/*"))
        state["worktrees"] = sorted(path.name for path in self.work.glob(".git/worktrees/*"))
        return state

    def add_repository(self, state: State, top: Path) -> None:
        name, git_dir = top.relative_to(self.work), top / ".git"
        if git_dir.is_file():
            git_dir = top / git_dir.read_text().removeprefix("gitdir: ").strip()
        head, stashes = git_dir / "HEAD", git_dir / "logs/refs/stash"
        state[f"head {name}"] = head.exists() and head.read_text().strip()
        state[f"stashes {name}"] = stashes.exists() and stashes.read_text().splitlines()
        state[f"refs {name}"] = self.git(top, "show-ref", "--head")
        state[f"index {name}"] = self.git(top, "ls-files", "--stage", "-v")
        state[f"settings {name}"] = sorted(self.git(top, "config", "--list"))
        state[f"stopped {name}"] = [verb for mark, verb in STOPPED.items()
                                    if (git_dir / mark).exists()]
