package orchestrator

import (
	"context"
	"log/slog"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// tellSystemd says that this process is ready, that it drains once serving ends, and
// that it is alive until open ends or probe hangs. Without systemd it says nothing.
func tellSystemd(serving, open context.Context, log *slog.Logger, probe func()) {
	tell := func(state string) {
		if _, err := systemd.SdNotify(false, state); err != nil {
			log.Warn("systemd could not be told", "state", state, "error", err)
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
			probe()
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
