package orchestrator

import (
	"context"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// tellSystemd says that the daemon is ready, that it drains once serving ends, and
// that it is alive until open ends. Without systemd it says nothing.
func (d *daemon) tellSystemd(serving, open context.Context) {
	tell := func(state string) {
		if _, err := systemd.SdNotify(false, state); err != nil {
			d.log.Warn("systemd could not be told", "state", state, "error", err)
		}
	}
	var pulse <-chan time.Time
	if limit, _ := systemd.SdWatchdogEnabled(false); limit > 0 {
		pulse = time.Tick(limit / 3)
	}
	tell(systemd.SdNotifyReady)
	for {
		select {
		case <-pulse:
			_ = d.service.Ready() // It hangs if the queue does.
			tell(systemd.SdNotifyWatchdog)
		case <-serving.Done():
			tell(systemd.SdNotifyStopping)
			serving = context.Background()
		case <-open.Done():
			if serving.Err() != nil {
				tell(systemd.SdNotifyStopping)
			}
			return
		}
	}
}
