package sandbox

import (
	"slices"
	"testing"
)

func TestBoundNames(t *testing.T) {
	const table = `Num       RefCount Protocol Flags    Type St Inode Path
0000000000000000: 00000002 00000000 00010000 0001 01 20481 /tmp/with two  spaces
0000000000000000: 00000003 00000000 00000000 0001 03   977
0000000000000000: 00000002 00000000 00000000 0002 01   978 /dev/log
0000000000000000: 00000003 00000000 00000000 0001 03 20482 /tmp/with two  spaces
0000000000000000: 00000002 00000000 00010000 0001 01 20483 @abstract
0000000000000000: 00000002 00000000 00010000 0001 01 20484 relative
`
	want := []string{"/dev/log", "/tmp/with two  spaces", "relative"}
	if got := boundNames(table); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestSSHIncludes(t *testing.T) {
	root := tree(t, "d/", "d/a.conf", "d/b.conf", "d/c.txt", "x", "y", "z")
	text := "Include " + root + "/d/*.conf\r\n# Include z\n\tinclude=x \"y\" missing\nHost z\n"
	want := []string{root + "/d/a.conf", root + "/d/b.conf", root + "/x", root + "/y"}
	if got := sshIncludes(text, root); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}
