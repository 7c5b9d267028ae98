package config

import (
	"fmt"
	"strings"
)

// Help lists the declared keys as flags, with their defaults, for --help.
func (r *Registry) Help() string {
	var text strings.Builder
	for _, k := range r.sorted() {
		if k.foreign == nil {
			fmt.Fprintf(&text, "  --%s %s\n        %s\n", k.Name, k.quote(k.initial), k.Doc)
		}
	}
	return text.String()
}

// Reference describes every key in Markdown.
func (r *Registry) Reference() string {
	var declared, refused strings.Builder
	var inert []string
	cell := strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`).Replace
	for _, k := range r.sorted() {
		names := "`" + strings.Join(k.names(), "`, `") + "`"
		switch {
		case k.foreign == nil:
			fmt.Fprintf(&declared, "| %s | `%s` | %s | %s |\n", names, k.quote(k.initial), k.changeability(), cell(k.Doc))
		case k.foreign.reason == "":
			inert = append(inert, names)
		case k.foreign.fileOnly:
			fmt.Fprintf(&refused, "| %s | nothing | %s |\n", names, cell(k.foreign.reason))
		default:
			fmt.Fprintf(&refused, "| %s | `%s` | %s |\n", names, k.quote(k.initial), cell(k.foreign.reason))
		}
	}
	return "## Keys\n\n| Key | Default | CONFIG SET | Meaning |\n|---|---|---|---|\n" + declared.String() +
		"\n## Keys that are refused\n\n| Key | Accepts only | Because |\n|---|---|---|\n" + refused.String() +
		"\n## Keys that have no effect\n\n" + strings.Join(inert, ",\n") + ".\n"
}

func (k *key) changeability() string {
	switch {
	case k.Immutable || k.isDirective():
		return "no"
	case k.Protected:
		return "protected"
	}
	return "yes"
}
