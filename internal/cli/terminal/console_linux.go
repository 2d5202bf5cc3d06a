package terminal

import (
	"os"

	"golang.org/x/sys/unix"
)

func enableEscapes(*os.File) bool { return true }

func dropInput(file *os.File) { _ = unix.IoctlSetInt(int(file.Fd()), unix.TCFLSH, unix.TCIFLUSH) }
