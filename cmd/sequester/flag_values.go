package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// durationValue is a flag's length of time, which may begin with whole days: 30d, 1d12h, 90m.
type durationValue struct {
	*time.Duration
	mayBeZero bool
}

// addDurationFlag takes what into holds as the default.
func addDurationFlag(cmd *cobra.Command, into *time.Duration, name, usage string) {
	cmd.Flags().Var(durationValue{Duration: into}, name, usage)
}

func (d durationValue) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	if days, rest, ok := strings.Cut(text, "d"); ok {
		if n, err := strconv.ParseUint(days, 10, 32); err == nil {
			text = strconv.FormatUint(24*n, 10) + "h" + rest
		}
	}
	length, err := time.ParseDuration(text)
	if err != nil || length < 0 || length == 0 && !d.mayBeZero {
		return errors.New("want a time above zero with its unit, such as 90m, 12h or 30d")
	}
	*d.Duration = length
	return nil
}

func (d durationValue) String() string {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if *d.Duration > 0 && *d.Duration%unit.length == 0 {
			return fmt.Sprintf("%d%s", int64(*d.Duration/unit.length), unit.name)
		}
	}
	if *d.Duration == 0 {
		return "0" // The help shows no default for it.
	}
	return d.Duration.String()
}

func (durationValue) Type() string { return "duration" }

// numberValue is a flag's whole number. Unlike pflag's, it does not take 010 for eight.
type numberValue[N int | int64 | uint64] struct {
	into  *N
	least N
}

// addNumberFlag takes what into holds as the default.
func addNumberFlag[N int | int64 | uint64](cmd *cobra.Command, into *N, least N, name, usage string) {
	cmd.Flags().Var(numberValue[N]{into, least}, name, usage)
}

func (v numberValue[N]) Set(text string) error {
	n, err := strconv.ParseUint(text, 10, strconv.IntSize-1)
	if err != nil || N(n) < v.least {
		return fmt.Errorf("want a number in digits, at least %d", v.least)
	}
	*v.into = N(n)
	return nil
}

func (v numberValue[N]) String() string { return fmt.Sprint(*v.into) }

func (numberValue[N]) Type() string { return "number" }

// momentValue is a flag's time: an age, or a day or a moment in the local zone.
type momentValue time.Time

func (m *momentValue) Set(text string) error {
	text = strings.ToUpper(strings.TrimSpace(text))
	var age time.Duration
	if (durationValue{Duration: &age}).Set(text) == nil {
		*m = momentValue(time.Now().Add(-age))
		return nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			*m = momentValue(t)
			return nil
		}
	}
	return errors.New(`want an age such as 2h or 7d, a day such as 2026-03-01, or a moment such as "2026-03-01 14:30"`)
}

func (m *momentValue) String() string {
	if time.Time(*m).IsZero() {
		return ""
	}
	return time.Time(*m).Format(time.RFC3339)
}

func (*momentValue) Type() string { return "time" }
