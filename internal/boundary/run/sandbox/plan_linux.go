package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A plan is a [Command] with its paths resolved on the host. The parent makes it, because init sees neither
// the host's sockets nor who owns a file. Its paths are absolute and, but for Shared and Files,
// free of links.
type plan struct {
	Args, Env   []string
	Dir         string
	AllowMounts bool

	HiddenDirs  []string
	HiddenFiles []string
	Pinned      []string          // directory entries that must stay where they are
	Masked      []string          // like hidden paths, but they may be removed: the host's sockets, for the most part
	Shared      []string          // the host's sockets that are kept
	Files       map[string][]byte // read-only replacements, owned by the user
}

func newPlan(command Command) (*plan, error) {
	dir, err := syscall.Getwd()
	if err != nil {
		return nil, fmt.Errorf("finding the working directory: %w", err)
	}
	mounts, err := readMounts()
	if err != nil {
		return nil, err
	}
	p := &plan{Args: command.Args, Env: command.Env, Dir: dir, AllowMounts: command.AllowMounts}
	for _, path := range command.Hide {
		if err := p.hide(path, mounts); err != nil {
			return nil, fmt.Errorf("cannot hide %s: %w", path, err)
		}
	}
	p.HiddenDirs = distinct(p.HiddenDirs) // outer ones first, so that no mask is covered by the next
	if withinAny(dir, p.HiddenDirs) {
		return nil, fmt.Errorf("the working directory %s is hidden from the command; change to another", dir)
	}
	p.Pinned = slices.DeleteFunc(distinct(p.Pinned), func(entry string) bool { return withinAny(entry, p.HiddenDirs) })
	if err := p.classifySockets(command.ShareSockets, mounts); err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 {
		p.Masked = append(p.Masked, otherKernelMounts(mounts)...)
	}
	p.Files = sshConfigCopies("/etc/ssh/ssh_config")
	// No search list, so that only the names asked for are decided and recorded.
	p.Files["/etc/resolv.conf"] = fmt.Appendf(nil, "nameserver %s\nsearch .\noptions edns0\n", Addresses()[0])
	return p, nil
}

// hide adds path under every name that the mounts give it.
func (p *plan) hide(path string, mounts mountTable) error {
	target, entries, err := resolve(path)
	if unreachable(err) {
		return nil
	}
	if err != nil {
		return err
	}
	var stat unix.Stat_t
	if err := unix.Stat(target, &stat); err != nil {
		return err
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		p.HiddenDirs = append(p.HiddenDirs, mounts.names(target)...)
		p.HiddenFiles = append(p.HiddenFiles, mounts.namesOfParts(target)...)
	case unix.S_IFREG:
		if stat.Nlink > 1 && int(stat.Uid) == os.Geteuid() {
			return errors.New("it has another hard link, by which the command could change it; replace it with a copy")
		}
		p.HiddenFiles = append(p.HiddenFiles, mounts.names(target)...)
	default:
		return nil // a pipe or a terminal holds nothing to hide
	}
	for _, entry := range entries {
		if entry != target && movable(entry) {
			p.Pinned = append(p.Pinned, entry)
		}
	}
	return nil
}

// movable reports whether the user could rename a directory entry, if need be after a chmod.
func movable(entry string) bool {
	parent := filepath.Dir(entry)
	var stat unix.Stat_t
	if within(parent, "/proc") || unix.Stat(parent, &stat) != nil {
		return false
	}
	return int(stat.Uid) == os.Geteuid() || unix.Access(parent, unix.W_OK) == nil
}

// classifySockets divides the host's sockets into the shared and the masked.
func (p *plan) classifySockets(share []string, mounts mountTable) error {
	for _, path := range share {
		if !isSocket(path) {
			return fmt.Errorf("cannot share %s: there is no Unix socket there", path)
		}
		target, _, err := resolve(path)
		if err != nil {
			return fmt.Errorf("cannot share %s: %w", path, err)
		}
		p.Shared = append(p.Shared, mounts.names(target)...)
		if filepath.IsAbs(path) {
			p.Shared = append(p.Shared, path) // its links may be in /run, which is replaced
		}
	}
	sockets, err := hostSockets(mounts)
	p.Masked = slices.DeleteFunc(sockets, func(path string) bool { return slices.Contains(p.Shared, path) })
	return err
}

// unreachable reports whether err means that a path is missing or inaccessible to this user.
func unreachable(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENOTDIR)
}
