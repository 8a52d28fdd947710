// Package policy decides which host names a sandbox may reach.
//
// A [Policy] is an ordered list of rules and a default, read by [Parse] or
// [Load]. It is immutable, so any number of goroutines may share one.
// [Policy.Evaluate] turns a [Request] into a [Decision], and is the only place
// that applies the rules: the resolver, the gate and a replay of the log all call it.
//
// Package store keeps the policy file and the clients file loaded as they change.
package policy
