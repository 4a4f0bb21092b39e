#!/bin/sh
# Links the unpacked bundle into PREFIX (default ~/.local), with its menu entry and icon.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
prefix=${1:-$HOME/.local}
mkdir -p "$prefix/bin" "$prefix/share"
ln -sf "$here/pgtoll" "$prefix/bin/pgtoll"
cp -R "$here/share/." "$prefix/share/"
echo "Linked $prefix/bin/pgtoll to $here. Keep that folder, and have $prefix/bin on your PATH."
