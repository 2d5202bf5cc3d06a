package daemontest

import "os"

var freezeSignal, thawSignal os.Signal
