# The outside programs that tests drive. Sourced by .ci/run, with $TOOLS set and $TOOLS/bin on PATH.
# apt_install PROGRAM PACKAGE installs the package unless the program is there.
apt_install bwrap bubblewrap
apt_install ip iproute2
