package enforce

import "testing"

func TestParseInterface(t *testing.T) {
	for pattern, valid := range map[string]bool{
		"br0": true, "tap*": true, "br-0123456789ab": true, "eth0.100": true,
		"": false, "*": false, "t*p": false, "tap**": false, "tap+": false, "tap[0-9]": false,
		"br0,br1": false, "br0 br1": false, "br0\n": false, "10.0.0.0/8": false, "br-0123456789abc": false,
	} {
		if _, err := ParseInterface(pattern); (err == nil) != valid {
			t.Errorf("%q: error %v", pattern, err)
		}
	}
}

func TestMatch(t *testing.T) {
	in := Interfaces{"br0", "tap*"}
	for name, want := range map[string]bool{"br0": true, "br01": false, "tap": true, "tap12": true, "vtap": false} {
		if in.Match(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}
