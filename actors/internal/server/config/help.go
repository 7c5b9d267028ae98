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
	var reasons []string
	inert := map[string][]string{}
	cell := strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`).Replace
	for _, k := range r.sorted() {
		names := "`" + strings.Join(k.names(), "`, `") + "`"
		switch {
		case k.foreign == nil:
			fmt.Fprintf(&declared, "| %s | `%s` | %s | %s |\n", names, k.quote(k.initial), k.changeability(), cell(k.Doc))
		case k.isInert():
			if inert[k.foreign.reason] == nil {
				reasons = append(reasons, k.foreign.reason)
			}
			inert[k.foreign.reason] = append(inert[k.foreign.reason], names)
		case k.foreign.fileOnly:
			fmt.Fprintf(&refused, "| %s | nothing | %s |\n", names, cell(k.foreign.reason))
		default:
			fmt.Fprintf(&refused, "| %s | `%s` | %s |\n", names, k.quote(k.initial), cell(k.foreign.reason))
		}
	}
	var inapplicable strings.Builder
	for _, reason := range reasons {
		fmt.Fprintf(&inapplicable, "| %s | %s |\n", strings.Join(inert[reason], ", "), cell(reason))
	}
	return "## Keys\n\n| Key | Default | CONFIG SET | Meaning |\n|---|---|---|---|\n" + declared.String() +
		"\n## Keys that are refused\n\n| Key | Accepts only | Because |\n|---|---|---|\n" + refused.String() +
		"\n## Keys that do not apply\n\n| Keys | Because |\n|---|---|\n" + inapplicable.String()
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
