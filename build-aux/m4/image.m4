# rootfsmk and cordon-changes.
