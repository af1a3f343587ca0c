//go:build unix

package gitcache

import (
	"os/exec"
	"syscall"
)

const niceness = 10

// startLow starts git at a low CPU priority. Git gets a process group, so that
// the processes it starts have that priority too, and end when it is stopped.
func startLow(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		return cmd.Process.Kill()
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_ = syscall.Setpriority(syscall.PRIO_PGRP, cmd.Process.Pid, niceness) // Git may have ended, or be lower already.
	return nil
}
