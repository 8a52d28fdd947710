#!/bin/sh
# Writes the manual and the completions where man and the shells look for them.
# Usage: share.sh HEDGEROW SHARE_DIRECTORY
# The manual is HEDGEROW.1, as "make manual" writes it.
set -eu
umask 022
hedgerow=$1 share=$2

write() {
	file=$share/$1
	shift
	mkdir -p "${file%/*}"
	"$@" >"$file"
}

write man/man1/hedgerow.1 cat "$hedgerow.1"
write bash-completion/completions/hedgerow "$hedgerow" completion bash
write zsh/site-functions/_hedgerow "$hedgerow" completion zsh
write fish/vendor_completions.d/hedgerow.fish "$hedgerow" completion fish
