package actordoor

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestMeterHoldsEachToItsRateInBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := meter{burst: 2, every: time.Minute}
		allowed := func(holder string) (n int) {
			for m.allow(holder) {
				n++
			}
			return n
		}
		total := 0
		for i := range 2 * maxMetered {
			total += allowed(strconv.Itoa(i))
		}
		if total != 2*(maxMetered+1) || len(m.buckets) != maxMetered+1 {
			t.Errorf("%d were allowed, in %d buckets", total, len(m.buckets))
		}
		if time.Sleep(time.Minute); allowed("0") != 1 {
			t.Error("a minute did not earn one more")
		}
		if time.Sleep(2 * time.Minute); allowed("late") != 2 || len(m.buckets) != 1 {
			t.Errorf("%d buckets are kept", len(m.buckets))
		}
	})
}
