//go:build !linux

package natscluster

import "syscall"

func diesWithParent() *syscall.SysProcAttr { return nil }
