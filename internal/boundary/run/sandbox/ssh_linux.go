package sandbox

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// sshConfigCopies returns the contents of root's files that the system's ssh configuration includes.
//
// ssh refuses to start if an included file belongs to neither root nor the user, and inside the
// sandbox root's files show as nobody's. Copies that the user owns pass that check.
func sshConfigCopies(config string) map[string][]byte {
	files := map[string][]byte{}
	text, err := os.ReadFile(config)
	if err != nil || os.Geteuid() == 0 {
		return files
	}
	for unread := [][]byte{text}; len(unread) > 0; unread = unread[1:] {
		for _, path := range sshIncludes(string(unread[0]), filepath.Dir(config)) {
			if _, seen := files[path]; seen || !trustedBySSH(path) {
				continue
			}
			if text, err := os.ReadFile(path); err == nil {
				files[path] = text
				unread = append(unread, text)
			}
		}
	}
	return files
}

// sshIncludes returns the files that the Include lines of text name: see ssh_config(5).
func sshIncludes(text, dir string) []string {
	var paths []string
	for line := range strings.Lines(text) {
		words := strings.Fields(strings.Replace(line, "=", " ", 1))
		if len(words) == 0 || !strings.EqualFold(words[0], "Include") {
			continue
		}
		for _, pattern := range words[1:] {
			pattern = strings.Trim(pattern, `"`)
			if !filepath.IsAbs(pattern) {
				pattern = filepath.Join(dir, pattern)
			}
			matches, _ := filepath.Glob(pattern)
			paths = append(paths, matches...)
		}
	}
	return paths
}

// trustedBySSH is ssh's own check, so that no copy makes it accept a file that it would refuse.
func trustedBySSH(path string) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Uid == 0 && stat.Mode&0o022 == 0
}
