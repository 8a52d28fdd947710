// Command golookup prints the addresses of a name, through Go's own resolver.
package main

import (
	"fmt"
	"net"
	"os"
)

func main() {
	addrs, err := net.LookupHost(os.Args[1])
	if err != nil {
		os.Exit(2)
	}
	fmt.Println(addrs)
}
