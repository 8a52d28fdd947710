package lab

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

// AptPackage is the one package in [AptMirror].
const AptPackage = "lab-hello"

// AptMirror serves an unsigned repository that holds [AptPackage].
func AptMirror(t testing.TB) http.Handler {
	t.Helper()
	for _, program := range []string{"apt-get", "apt-ftparchive", "dpkg-deb"} {
		need.Program(t, program)
	}
	h := Local(t)
	write(t, filepath.Join(h.Home(), "source/DEBIAN/control"), "Package: "+AptPackage+`
Version: 1.0
Architecture: all
Maintainer: Lab <lab@example.test>
Description: an empty package
`)
	h.Sh(`
		mkdir mirror && cd mirror
		dpkg-deb --build ../source .
		apt-ftparchive packages . > Packages
		apt-ftparchive release . > ../Release
		mv ../Release .`)
	return http.FileServer(http.Dir(filepath.Join(h.Home(), "mirror")))
}

// AptScript is a shell script, for any user, in which real apt updates from the
// mirror at url and downloads [AptPackage]. It prints the package's name last.
// It reads and changes none of the machine's own apt files.
func AptScript(t testing.TB, url string) string {
	t.Helper()
	return `set -e
		cd "$(mktemp -d -p '` + Dir(t) + `')"
		mkdir -p etc/apt/apt.conf.d etc/apt/preferences.d var/lib/apt/lists/partial var/cache/apt
		echo 'deb [trusted=yes] ` + url + ` ./' > etc/apt/sources.list
		echo "Dir \"$PWD\"; Dir::State::status \"/dev/null\"; APT::Sandbox::User \"root\"; Acquire::Retries 0;" > apt.conf
		export APT_CONFIG="$PWD/apt.conf"
		apt-get update --error-on=any
		apt-get download ` + AptPackage + `
		dpkg-deb --field ./*.deb Package`
}
