//go:build !linux

package store

// isMountPoint is always false: only Linux mounts single files.
func isMountPoint(string) bool { return false }
