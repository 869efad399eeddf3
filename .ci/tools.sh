# The outside programs that tests drive. Sourced by .ci/run, with $TOOLS set and $TOOLS/bin on PATH.
# apt_install PROGRAM PACKAGE installs the package unless the program is there.
apt_install bwrap bubblewrap
apt_install ip iproute2
# The test runners whose cases are read.
[ -x "$TOOLS/go/bin/go" ] || micromamba create -q -y -p "$TOOLS/go" -c conda-forge go-nocgo
ln -sf "$TOOLS/go/bin/go" "$TOOLS/go/bin/gofmt" "$TOOLS/bin/"
npm install --silent --no-audit --no-fund --prefix "$TOOLS/node" vitest@3 jest@30
export LOOPCTL_TEST_NODE_MODULES="$TOOLS/node/node_modules"
