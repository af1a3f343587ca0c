package gitcache

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// startLow starts git at a low CPU priority, which the processes that it starts inherit.
func startLow(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.BELOW_NORMAL_PRIORITY_CLASS}
	return cmd.Start()
}
