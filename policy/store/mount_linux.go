package store

import "golang.org/x/sys/unix"

// isMountPoint reports whether the file at path is mounted by itself. Kernels
// before 5.8 do not say.
func isMountPoint(path string) bool {
	var st unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, 0, 0, &st) == nil && st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
