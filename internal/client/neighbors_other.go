//go:build !linux

package client

func listNeighbors() []neighbor { return nil }
