package procgroup

import (
	"fmt"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// members is a job object, which Windows ends when its last handle closes.
type members struct{ job windows.Handle }

func start(cmd *exec.Cmd) (*members, error) {
	job, err := newJob()
	if err != nil {
		return nil, fmt.Errorf("create job object: %w", err)
	}
	m := &members{job: job}
	if cmd.SysProcAttr == nil { // kept otherwise, since it may hold the command line
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_NEW_PROCESS_GROUP
	if err := cmd.Start(); err != nil {
		m.release()
		return nil, err
	}
	if err := m.add(cmd.Process.Pid); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		m.release()
		return nil, fmt.Errorf("join job object: %w", err)
	}
	return m, nil
}

func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		_ = windows.CloseHandle(job)
		return 0, err
	}
	return job, nil
}

func (m *members) add(pid int) error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process)
	return windows.AssignProcessToJobObject(m.job, process)
}

// terminate kills at once: Windows has no signal that asks any process to stop.
func (m *members) terminate() bool {
	m.kill()
	return false
}

func (m *members) alive() bool { return false }

func (m *members) kill() { _ = windows.TerminateJobObject(m.job, 1) }

func (m *members) release() { _ = windows.CloseHandle(m.job) }
