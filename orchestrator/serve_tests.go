package orchestrator

import (
	"context"
	"fmt"
)

// checkTests finds at start-up a test that could never run. It keeps the built-in
// toolchain from being pruned until ctx ends, as the policies name its digest.
func (d *daemon) checkTests(ctx context.Context) error {
	for _, name := range d.defaults().TestNames() {
		if err := d.checkTest(ctx, name); err != nil {
			return fmt.Errorf("test %q: %w", name, err)
		}
	}
	return nil
}

func (d *daemon) checkTest(ctx context.Context, name string) error {
	settings, err := d.defaults().WithTest(name, true)
	if err != nil {
		return err
	}
	if _, err := checkCaches(ctx, d.state, settings, settings.Test.Caches); err != nil && !d.hasWorkers() {
		return err
	}
	if settings.Test.Runtime != "" {
		runtime, err := openToolchain(d.state, settings.Test.Runtime)
		if err == nil {
			runtime.Close()
		}
		return err
	}
	shell, err := collectShell(ctx)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, shell.Close)
	d.catalog.PinShell(shell.Digest)
	return nil
}
