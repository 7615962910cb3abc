//go:build firmware

package main

import (
	"debug/elf"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// The instructions of RV32IMC and Zicsr, as objdump spells them without aliases.
var c3Instruction = regexp.MustCompile(`^(lui|auipc|jalr?|b(eq|ne|ltu?|geu?)|l(bu?|hu?|w)|s[bhw]|addi?|sub|slti?u?|(xor|or|and|sll|srl|sra)i?|` +
	`fence|ecall|ebreak|csrr[wsc]i?|mul(h|hsu|hu)?|(div|rem)u?|` +
	`c\.([ls]w(sp)?|j(al)?r?|beqz|bnez|li|lui|addi(16sp|4spn)?|slli|sr[la]i|andi?|mv|add|sub|x?or|nop|ebreak|unimp))$`)

// checkImages examines what would be flashed to an ESP32-C3, since nothing here
// can boot it.
func (v *vendor) checkImages(out string, budget int) {
	const (
		magic                  = "\x1d\x04\xdb\xae\x1d\x04\xdb\xae"
		codeBase, constantBase = 0x42000000, 0x3c000000
		ramStart, ramEnd       = 0x3fc80000, 0x3fccae00
	)
	path, flash := filepath.Join(out, "esp32c3.elf"), v.read(out, "esp32c3.bin")
	v.Logf("the direct-boot image has %d bytes", len(flash))
	if !strings.HasPrefix(flash, magic) || len(flash) > budget {
		v.Errorf("the image begins %x and has %d bytes", flash[:len(magic)], len(flash))
	}

	program, err := elf.Open(path)
	v.must(err)
	defer program.Close()
	if program.Class != elf.ELFCLASS32 || program.Machine != elf.EM_RISCV || program.Entry != codeBase+uint64(len(magic)) {
		v.Errorf("got %+v", program.FileHeader)
	}
	for _, section := range program.Sections {
		base := uint64(constantBase)
		switch {
		case section.Flags&elf.SHF_ALLOC == 0 || section.Size == 0:
			continue
		case section.Flags&elf.SHF_WRITE != 0:
			if section.Addr < ramStart || section.Addr+section.Size > ramEnd {
				v.Errorf("%s is not in free RAM", section.Name)
			}
			continue
		case section.Flags&elf.SHF_EXECINSTR != 0:
			base = codeBase
		}
		data, err := section.Data()
		v.must(err)
		if offset := section.Addr - base; offset > uint64(len(flash)) || !strings.HasPrefix(flash[offset:], string(data)) {
			v.Errorf("%s is not in flash where the ROM maps %#x", section.Name, section.Addr)
		}
	}

	listing := v.tool("riscv64-unknown-elf-objdump", "-d", "-M", "no-aliases", "--start-address=0x42000008", path)
	instructions := regexp.MustCompile(`(?m)^420\w+:\t[^\t]+\t(\S+)`).FindAllStringSubmatch(listing, -1)
	if len(instructions) < len(flash)/8 {
		v.Errorf("objdump lists only %d instructions", len(instructions))
	}
	for _, instruction := range instructions {
		if !c3Instruction.MatchString(instruction[1]) {
			v.Fatalf("the chip cannot run %s", instruction[0])
		}
	}

	esptool, ordinary := os.Getenv("SEQUESTER_TEST_ESPTOOL"), filepath.Join(out, "esp32c3-ram.bin")
	if esptool == "" {
		v.Fatal("SEQUESTER_TEST_ESPTOOL is not set; run make test-firmware")
	}
	v.tool(esptool, "--chip", "esp32c3", "elf2image", "--flash-mode", "dio", "-o", ordinary, filepath.Join(out, "esp32c3-ram.elf"))
	info := v.tool(esptool, "image-info", ordinary)
	for _, want := range []string{
		`Detected image type: ESP32-C3`, `Entry point: 0x40380000`, `Segments: 2`, `0x40380000 +\w+ +IRAM`, `0x3fc90000 +\w+ +DRAM`,
		`Checksum: \w+ \(valid\)`, `Validation hash: \w+ \(valid\)`,
	} {
		if !regexp.MustCompile(want).MatchString(info) {
			v.Errorf("%q is missing from\n%s", want, info)
		}
	}
}
