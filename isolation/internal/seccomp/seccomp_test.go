//go:build linux

package seccomp

import (
	"embed"
	"encoding/binary"
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	tables "github.com/elastic/go-seccomp-bpf/arch"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

var update = flag.Bool("update", false, "rewrite the lists in testdata")

//go:embed testdata
var lists embed.FS

type syscall struct {
	arch, number uint32
	args         [argCount]uint64
}

// A subject is a profile with its compiled filter.
type subject struct {
	profile *specs.LinuxSeccomp
	table   *tables.Info
	vm      *bpf.VM
}

// load reads back the very bytes that the kernel would get.
func load(t testing.TB, profile *specs.LinuxSeccomp) subject {
	t.Helper()
	filter, err := Compile(profile)
	if err != nil {
		t.Fatal(err)
	}
	var program []bpf.Instruction
	for in := range slices.Chunk(filter, unix.SizeofSockFilter) {
		raw := bpf.RawInstruction{Op: binary.LittleEndian.Uint16(in), Jt: in[2], Jf: in[3], K: binary.LittleEndian.Uint32(in[4:])}
		program = append(program, raw.Disassemble())
	}
	vm, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	table, _ := tableFor(profile.Architectures)
	return subject{profile, table, vm}
}

// interpret runs the filter. The interpreter reads each word as big-endian.
func (s subject) interpret(t testing.TB, call syscall) uint32 {
	words := []uint32{call.number, call.arch, 0, 0}
	for _, arg := range call.args {
		words = append(words, uint32(arg), uint32(arg>>32))
	}
	data, _ := binary.Append(nil, binary.BigEndian, words)
	result, err := s.vm.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(result)
}

// evaluate is the reference: it reads the verdict straight from the profile.
func (s subject) evaluate(call syscall) uint32 {
	if call.arch != uint32(s.table.ID) || call.number >= 0x40000000 {
		return unix.SECCOMP_RET_KILL_PROCESS
	}
	for _, rule := range s.profile.Syscalls {
		applies := slices.Contains(rule.Names, s.table.SyscallNumbers[int(call.number)])
		for _, arg := range rule.Args {
			applies = applies && call.args[arg.Index]&arg.Value == arg.ValueTwo
		}
		if applies && rule.Action == specs.ActAllow {
			return unix.SECCOMP_RET_ALLOW
		} else if applies {
			return unix.SECCOMP_RET_ERRNO | uint32(*rule.ErrnoRet)
		}
	}
	return unix.SECCOMP_RET_ERRNO | uint32(*s.profile.DefaultErrnoRet)
}

func (s subject) compare(t testing.TB, call syscall) {
	if got, want := s.interpret(t, call), s.evaluate(call); got != want {
		t.Fatalf("%s %#x: the filter says %#x, the profile %#x", s.table.SyscallNumbers[int(call.number)], call, got, want)
	}
}

func eachArch(t *testing.T, test func(*testing.T, Arch, subject)) {
	for _, arch := range []Arch{AMD64, ARM64} {
		t.Run(string(arch), func(t *testing.T) { test(t, arch, load(t, Profile(arch))) })
	}
}

func TestFilterAgreesWithTheProfileOnEveryNumber(t *testing.T) {
	eachArch(t, func(t *testing.T, _ Arch, s subject) {
		for _, arch := range []uint32{unix.AUDIT_ARCH_X86_64, unix.AUDIT_ARCH_I386, unix.AUDIT_ARCH_AARCH64, unix.AUDIT_ARCH_ARM} {
			for number := range uint32(1024) {
				for _, variant := range []uint32{number, number | x32Bit, ^number} {
					// An argument that is an allowed call's number must not pass for it.
					for _, arg := range []uint64{0, 1, 2, math.MaxUint64} {
						s.compare(t, syscall{arch, variant, [argCount]uint64{arg, arg, arg}})
					}
				}
			}
		}
	})
}

func TestFilterAgreesWithTheProfileOneBitFromEveryCondition(t *testing.T) {
	eachArch(t, func(t *testing.T, _ Arch, s subject) {
		for _, rule := range s.profile.Syscalls {
			call := syscall{arch: uint32(s.table.ID), number: uint32(s.table.SyscallNames[rule.Names[0]])}
			for _, arg := range rule.Args {
				call.args[arg.Index] = arg.ValueTwo
			}
			s.compare(t, call)
			for bit := range 64 * argCount {
				near := call
				near.args[bit/64] ^= 1 << (bit % 64)
				s.compare(t, near)
			}
		}
	})
}

func TestRulesWithDifferentActionsNeverShareACall(t *testing.T) {
	eachArch(t, func(t *testing.T, _ Arch, s subject) {
		first := map[string]specs.LinuxSyscall{}
		for _, rule := range s.profile.Syscalls {
			for _, name := range rule.Names {
				if earlier, ok := first[name]; ok && (earlier.ErrnoRet != rule.ErrnoRet || len(earlier.Args) > 0 != (len(rule.Args) > 0)) {
					t.Errorf("%s has rules that disagree", name)
				}
				first[name] = rule
			}
		}
	})
}

// The profile starts from a library's list. This test makes a new version of that
// library show what it adds.
func TestAllowedCallsAreTheReviewedOnes(t *testing.T) {
	eachArch(t, func(t *testing.T, arch Arch, s subject) {
		var allowed []string
		for number, name := range s.table.SyscallNumbers {
			// No condition holds for these arguments.
			call := syscall{uint32(s.table.ID), uint32(number), [argCount]uint64{0x7fff_ffff, 0x7fff_ffff}}
			if s.interpret(t, call) == unix.SECCOMP_RET_ALLOW {
				allowed = append(allowed, name)
			}
		}
		slices.Sort(allowed)
		path := fmt.Sprintf("testdata/allowed-%s.txt", arch)
		if *update {
			if err := os.WriteFile(path, []byte(strings.Join(allowed, "\n")+"\n"), 0o644); err != nil {
				t.Fatal(err)
			}
			return
		}
		reviewed, err := lists.ReadFile(path)
		if err != nil || !slices.Equal(allowed, strings.Fields(string(reviewed))) {
			t.Errorf("the allowed calls differ from %s (%v); run with -update and review the change", path, err)
		}
	})
}

func TestForbidSetIDCoversEveryCallThatSetsAMode(t *testing.T) {
	for _, arch := range []Arch{AMD64, ARM64} {
		profile := Profile(arch)
		ForbidSetID(profile)
		s := load(t, profile)
		for _, mode := range []uint64{0o1777, 0o4700, 0o2700, 1<<32 | 0o6000} {
			for _, c := range []struct {
				name string
				args [argCount]uint64
				sets bool
			}{
				{"chmod", [argCount]uint64{1: mode}, true}, {"fchmod", [argCount]uint64{1: mode}, true},
				{"creat", [argCount]uint64{1: mode}, true}, {"mknod", [argCount]uint64{1: mode}, true},
				{"fchmodat", [argCount]uint64{2: mode}, true}, {"fchmodat2", [argCount]uint64{2: mode}, true},
				{"mknodat", [argCount]uint64{2: mode}, true},
				{"open", [argCount]uint64{1: unix.O_CREAT, mode}, true}, {"open", [argCount]uint64{1: unix.O_TMPFILE, mode}, true},
				{"openat", [argCount]uint64{2: unix.O_CREAT, mode}, true}, {"openat", [argCount]uint64{2: unix.O_TMPFILE, mode}, true},
				{"open", [argCount]uint64{1: unix.O_DIRECTORY, mode}, false}, {"openat", [argCount]uint64{2: unix.O_RDWR, mode}, false},
			} {
				number, known := s.table.SyscallNames[c.name]
				allowed := s.interpret(t, syscall{uint32(s.table.ID), uint32(number), c.args}) == unix.SECCOMP_RET_ALLOW
				if known && allowed == (c.sets && mode&0o6000 != 0) {
					t.Errorf("%s: %s %o is allowed: %t", arch, c.name, c.args, allowed)
				}
			}
		}
	}
}

func TestEveryRemovedNameIsARealCall(t *testing.T) {
	for _, name := range slices.Concat(forbidden(), absent(), zeroCopy()) {
		if _, ok := tables.X86_64.SyscallNames[name]; !ok {
			t.Errorf("%s is misspelt, and so removes nothing", name)
		}
	}
}

func TestCompileRefusesWhatItCannotExpress(t *testing.T) {
	tooLarge := uint(1 << 16)
	add := func(rules ...specs.LinuxSyscall) func(*specs.LinuxSeccomp) {
		return func(p *specs.LinuxSeccomp) { p.Syscalls = append(rules, p.Syscalls...) }
	}
	for name, change := range map[string]func(*specs.LinuxSeccomp){
		"architecture":      func(p *specs.LinuxSeccomp) { p.Architectures = []specs.Arch{Arch("riscv64").oci()} },
		"two architectures": func(p *specs.LinuxSeccomp) { p.Architectures = append(p.Architectures, specs.ArchX86) },
		"default action":    func(p *specs.LinuxSeccomp) { p.DefaultAction = specs.ActLog },
		"no errno":          add(specs.LinuxSyscall{Action: specs.ActErrno}),
		"large errno":       add(specs.LinuxSyscall{Action: specs.ActErrno, ErrnoRet: &tooLarge}),
		"operator":          add(allow("read", specs.LinuxSeccompArg{Op: specs.OpLessThan})),
		"argument":          add(allow("read", intIs(6, 0))),
		"long rule":         add(allow("read", slices.Repeat([]specs.LinuxSeccompArg{intIs(0, 0)}, 200)...)),
		"long block":        add(slices.Repeat([]specs.LinuxSyscall{allow("read", intIs(0, 0))}, 200)...),
	} {
		profile := Profile(AMD64)
		change(profile)
		if _, err := Compile(profile); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

// FuzzCompile puts a made-up rule before the real ones, and makes a call near it.
func FuzzCompile(f *testing.F) {
	f.Add(true, uint16(41), uint8(0), uint64(math.MaxUint64), uint64(1<<32|16), uint64(1<<32|16), uint64(1), uint64(0))
	f.Add(false, uint16(29), uint8(1), uint64(0), uint64(1<<40), uint64(0), uint64(unix.TCGETS), uint64(0))
	f.Fuzz(func(t *testing.T, amd64 bool, number uint16, index uint8, mask, value, a, b, c uint64) {
		profile, table := Profile(ARM64), tables.AARCH64
		if amd64 {
			profile, table = Profile(AMD64), tables.X86_64
		}
		number %= 512
		if name, ok := table.SyscallNumbers[int(number)]; ok {
			errno := uint(unix.EXDEV)
			profile.Syscalls = slices.Insert(profile.Syscalls, 0, specs.LinuxSyscall{
				Names: []string{name}, Action: specs.ActErrno, ErrnoRet: &errno,
				Args: []specs.LinuxSeccompArg{masked(uint(index%argCount), mask, value)},
			})
		}
		s := load(t, profile)
		for _, n := range []uint16{number - 1, number, number + 1} {
			s.compare(t, syscall{uint32(table.ID), uint32(n), [argCount]uint64{a, b, c, a, b, c}})
		}
	})
}
