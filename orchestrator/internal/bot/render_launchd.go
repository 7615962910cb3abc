package bot

import (
	"encoding/xml"
	"fmt"
	"path/filepath"
	"strings"
)

const plistFormat = xml.Header + `<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- Rendered by sequester. Edit the declaration, not this file.
     macOS has no sandbox for a bot: an MCP server can run there, but the gateway refuses, and is disabled. -->
<plist version="1.0">
<dict>
	<key>Label</key><string>%s</string>
	<key>Disabled</key><%t/>
	<key>ProgramArguments</key>
	<array>
%s	</array>
	<key>EnvironmentVariables</key>
	<dict>
%s	</dict>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>ExitTimeOut</key><integer>45</integer>
	<key>Umask</key><integer>63</integer>
	<key>StandardOutPath</key><string>%[5]s</string>
	<key>StandardErrorPath</key><string>%[5]s</string>
</dict>
</plist>
`

func (d *Declaration) plist(s Service, command, env []string) []byte {
	var arguments, variables strings.Builder
	for _, word := range command {
		fmt.Fprintf(&arguments, "\t\t<string>%s</string>\n", xmlText(word))
	}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&variables, "\t\t<key>%s</key><string>%s</string>\n", name, xmlText(value))
	}
	log := filepath.Join(d.Places().State, s.Name+".log")
	return fmt.Appendf(nil, plistFormat, s.Label, s.Name == Gateway, &arguments, &variables, xmlText(log))
}

func xmlText(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // A Builder takes all.
	return escaped.String()
}
