// Package workflow tests that the commands in docs/workflow.md do what it shows.
package workflow
