// Package boundary tests what hedgerow run and hedgerow serve --enforce both
// promise about connections. Every test runs once in each mode, on the real
// binary, and is judged by what the destinations and the upstream received.
package boundary
