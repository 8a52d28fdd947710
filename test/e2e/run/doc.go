// Package run tests `hedgerow run` from outside: the real binary, started by a user who is not
// root, in a namespace with no route out.
package run
