heading "fcboot: a command under a kernel of its own"

if ! command -v fcboot >/dev/null || ! command -v busybox >/dev/null; then
    skip "this step needs fcboot and a static busybox."
fi
kernel=$(guest_kernel) || skip "$NO_KERNEL"

mkdir -p root/bin project
cp "$(command -v busybox)" root/bin/
ln -s busybox root/bin/sh
echo 'the first line' >project/notes
echo 'TOKEN=s3cret' >project/.env
cat >vm.ini <<END
[vm]
rootfs = root.ext4
kernel = $kernel
vmm = auto
END

say "A root image comes from a directory, a tar, or docker save. This one holds only busybox."
show "rootfsmk -o root.ext4 root"

say "The guest's root may wreck its machine. Only the workspace's changes come back."
show "fcboot --best-effort -p vm.ini --workspace project --hide project/.env --mode apply -- sh -c '
    echo Linux \$(uname -r) as \$(id -u), seeing: \$(ls -A)
    echo a line from the VM >>notes
    rm -rf /bin'"
show "cat project/notes"
