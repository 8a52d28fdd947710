package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// hostSockets returns the paths of the Unix sockets that are bound on the host now. Abstract
// sockets need no care: they belong to a network namespace.
func hostSockets(mounts mountTable) ([]string, error) {
	table, err := os.ReadFile("/proc/self/net/unix")
	if err != nil {
		return nil, fmt.Errorf("listing the host's Unix sockets: %w", err)
	}
	candidates := socketPaths(boundNames(string(table)))
	// A socket that is mounted into a container is bound in another namespace, and is not listed.
	for _, m := range mounts {
		if m.root != "/" {
			candidates = append(candidates, m.point)
		}
	}
	var sockets []string
	for _, path := range candidates {
		if !isSocket(path) {
			continue
		}
		if target, _, err := resolve(path); err == nil {
			sockets = append(sockets, mounts.names(target)...)
		}
	}
	return distinct(sockets), nil
}

// boundNames returns each name in the text of /proc/net/unix once, but for abstract ones.
func boundNames(table string) []string {
	const fieldsBeforeName = 7
	var names []string
	_, rows, _ := strings.Cut(table, "\n")
	for row := range strings.Lines(rows) {
		for range fieldsBeforeName {
			_, row, _ = strings.Cut(strings.TrimLeft(row, " "), " ")
		}
		if name := strings.TrimSuffix(row, "\n"); name != "" && name[0] != '@' {
			names = append(names, name)
		}
	}
	return distinct(names)
}

// socketPaths returns the paths at which sockets may be now. The kernel keeps only the names that
// were given to bind.
func socketPaths(names []string) []string {
	var paths, vacated []string
	directories := sync.OnceValue(workingDirectories)
	for _, name := range names {
		switch {
		case !filepath.IsAbs(name):
			for _, dir := range directories() {
				paths = append(paths, dir+"/"+name)
			}
		case isSocket(name):
			paths = append(paths, name)
		default: // bound under a temporary name and then moved, as ssh's control sockets are
			vacated = append(vacated, filepath.Dir(name))
		}
	}
	for _, dir := range distinct(vacated) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type() == fs.ModeSocket {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

// workingDirectories returns those of every process that the user may look into.
func workingDirectories() []string {
	var dirs []string
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		if dir, err := os.Readlink("/proc/" + process.Name() + "/cwd"); err == nil {
			dirs = append(dirs, dir)
		}
	}
	return distinct(dirs)
}

// distinct sorts list and removes its duplicates.
func distinct(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}
