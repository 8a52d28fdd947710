package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A step is a part of building or keeping the sandbox, worded to follow "cannot".
type step string

const (
	stepNamespaces step = "make the sandbox's namespaces"
	stepProc       step = "mount the sandbox's /proc"
	stepNetwork    step = "set up the sandbox's network"
	stepRedirect   step = "redirect the sandbox's traffic"
	stepMounts     step = "hide the host's files"
	stepConfine    step = "confine the command"
	stepSupervise  step = "keep the boundary, so the command was killed"
)

// diagnose turns a failure into an [*UnsupportedError] if the machine, whose files are in root, shows why.
func diagnose(f *failure, root fs.FS) error {
	cause := fmt.Sprintf("cannot %s: %s", f.Step, f.Message)
	if fix := fixFor(f, root); fix != "" {
		return &UnsupportedError{Cause: cause, Fix: fix}
	}
	return errors.New(cause)
}

func fixFor(f *failure, root fs.FS) string {
	denied := f.Errno == unix.EPERM || f.Errno == unix.EACCES
	early := slices.Contains([]step{stepNamespaces, stepProc, stepNetwork}, f.Step)
	switch {
	case f.Errno == unix.ENOSYS:
		return "A sandbox needs Linux 5.12 or later."
	case f.Step == stepRedirect:
		return "The kernel needs nftables with NAT. Load it:\n  sudo modprobe -a nf_tables nft_chain_nat nft_nat nft_limit nft_reject_inet nft_log nfnetlink_log"
	case f.Step == stepNamespaces && f.Errno == unix.ENOSPC:
		return namespaceLimitFix(root)
	case f.Step == stepNamespaces && f.Errno == unix.EINVAL:
		return "The kernel must be built with user, network and PID namespaces."
	case !denied || !early:
		return ""
	case exists(root, ".dockerenv") || exists(root, "run/.containerenv") || exists(root, "var/run/secrets/kubernetes.io"):
		return "This container forbids it. Put the container behind `hedgerow serve --enforce`, or start it with:\n" +
			"  --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
	case sysctl(root, "kernel.apparmor_restrict_unprivileged_userns") == "1":
		return appArmorFix()
	case sysctl(root, "kernel.unprivileged_userns_clone") == "0":
		return "User namespaces are for root only on this machine. Allow them:\n  sudo sysctl kernel.unprivileged_userns_clone=1"
	}
	return "A chroot, an outer sandbox or a security module forbids it. Run Hedgerow outside that; " +
		"an outer `hedgerow run` needs --allow-mounts."
}

func namespaceLimitFix(root fs.FS) string {
	limit := "user.max_user_namespaces"
	for _, kind := range []string{"net", "mnt", "pid"} {
		if name := "user.max_" + kind + "_namespaces"; sysctl(root, name) == "0" {
			limit = name
		}
	}
	return "The limit on namespaces is reached. Raise it:\n  sudo sysctl " + limit + "=16384"
}

func appArmorFix() string {
	binary, err := os.Executable()
	if err != nil {
		binary = "/usr/bin/hedgerow"
	}
	return fmt.Sprintf(`AppArmor restricts user namespaces. Save this as /etc/apparmor.d/hedgerow:
  abi <abi/4.0>,
  profile hedgerow %q flags=(unconfined) { userns, }
and load it:
  sudo apparmor_parser -r /etc/apparmor.d/hedgerow`, binary)
}

func exists(root fs.FS, name string) bool {
	_, err := fs.Stat(root, name)
	return err == nil
}

// sysctl returns a kernel setting, or "" if there is none of that name.
func sysctl(root fs.FS, name string) string {
	value, _ := fs.ReadFile(root, "proc/sys/"+strings.ReplaceAll(name, ".", "/"))
	return strings.TrimSpace(string(value))
}
