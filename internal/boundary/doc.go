// Package boundary holds what is common to the ways of bringing a sandbox's
// traffic to a server. Each way is a package below it.
package boundary
