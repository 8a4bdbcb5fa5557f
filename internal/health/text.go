package health

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/rivo/uniseg"
)

const textWidth = 100

// WriteText writes reports for a person at a terminal.
func WriteText(w io.Writer, reports ...*Report) error {
	var p printer
	for i, r := range reports {
		if i > 0 {
			p.WriteString("\n" + strings.Repeat("-", textWidth) + "\n\n")
		}
		p.heading(r)
		p.table("Columns", columnRows(r))
		p.table("Size", sizeRows(r.Storage))
		p.table("Indices", indexRows(r))
		p.table("History", historyRows(r))
		p.findings(r)
	}
	if len(reports) == 0 {
		p.WriteString("No tables.\n")
	}
	_, err := io.WriteString(w, p.String())
	return err
}

type printer struct{ strings.Builder }

// inert escapes what a terminal would obey, since names come from whoever wrote the table.
func inert(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func (p *printer) heading(r *Report) {
	p.WriteString(inert(r.Name))
	if r.Branch != nil {
		p.WriteString(", branch " + inert(*r.Branch))
	}
	if r.Version != nil {
		fmt.Fprintf(p, ": version %d, format %s, %s in %s", *r.Version, inert(*r.FormatVersion), counted(*r.RowCount, "row"), counted(*r.FragmentCount, "fragment"))
		if *r.DeletedRowCount > 0 {
			fmt.Fprintf(p, " (and %s)", counted(*r.DeletedRowCount, "deleted row"))
		}
	}
	p.WriteString("\n")
}

// table aligns cells by their width on screen. A row's last cell, and any very wide one, widens no column.
func (p *printer) table(title string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	const widest = 44
	widths := map[int]int{}
	for _, row := range rows {
		for i := range row {
			row[i] = inert(row[i])
			if width := uniseg.StringWidth(row[i]); i < len(row)-1 && width <= widest {
				widths[i] = max(widths[i], width)
			}
		}
	}
	p.WriteString("\n" + title + "\n")
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString("  " + cell + strings.Repeat(" ", max(widths[i]-uniseg.StringWidth(cell), 0)))
		}
		p.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
}

func (p *printer) paragraph(text string) {
	const indent = "   "
	line := indent
	for word := range strings.FieldsSeq(inert(text)) {
		if line != indent && uniseg.StringWidth(line+" "+word) > textWidth {
			p.WriteString(line + "\n")
			line = indent
		}
		line += " " + word
	}
	p.WriteString(line + "\n")
}

func sizeCell(bytes *int64) string {
	if bytes == nil {
		return fmt.Sprintf("%9s", "unknown")
	}
	return fmt.Sprintf("%9s", inUnits(*bytes))
}

func columnRows(r *Report) (rows [][]string) {
	for _, c := range r.Columns {
		note := ""
		if c.BlobEncoding != nil {
			note = map[string]string{"V2": "Blob v2", "LEGACY": "legacy blob"}[*c.BlobEncoding] + ", descriptors only"
		}
		rows = append(rows, []string{c.Path, c.Type, sizeCell(c.StoredBytes), note})
	}
	return rows
}

func sizeRows(s Storage) [][]string {
	if s == (Storage{}) {
		return nil
	}
	rows := [][]string{{"Tracked", sizeCell(s.TrackedBytes), "the data files that the manifest lists; it cannot see side files"}}
	u := s.OnDisk
	if u == nil {
		return append(rows, []string{"On disk", sizeCell(nil), ""})
	}
	return append(rows,
		[]string{"On disk", sizeCell(&u.TotalBytes), "everything in the table's folder, of all versions"},
		[]string{"  data files", sizeCell(&u.DataFileBytes), ""},
		[]string{"  side files", sizeCell(&u.SideFileBytes), counted(u.SideFileCount, "file")},
		[]string{"  indices", sizeCell(&u.IndexBytes), ""},
		[]string{"  metadata", sizeCell(&u.MetadataBytes), ""},
		[]string{"  other", sizeCell(&u.OtherBytes), ""},
		[]string{"Unreferenced", sizeCell(&u.UnreferencedBytes), "the data and side files on disk that this version does not use"},
	)
}

func indexRows(r *Report) (rows [][]string) {
	for _, index := range r.Indices {
		coverage := ""
		if index.UnindexedRowCount != nil {
			coverage = counted(*index.UnindexedRowCount, "unindexed row")
		}
		rows = append(rows, []string{index.Name, index.Type, "on " + strings.Join(index.Columns, ", "), coverage})
	}
	return rows
}

func historyRows(r *Report) (rows [][]string) {
	for _, v := range r.Versions {
		row := []string{fmt.Sprintf("version %d", v.Version), "", "", ""}
		if v.CreatedAt != nil {
			row[1] = v.CreatedAt.Format(time.DateTime + " MST")
		}
		if v.Operation != nil {
			row[2] = *v.Operation
		}
		if v.RowCount != nil {
			row[3] = counted(*v.RowCount, "row")
		}
		rows = append(rows, row)
	}
	if r.VersionCount != nil && *r.VersionCount > len(r.Versions) {
		rows = append(rows, []string{"and " + counted(*r.VersionCount-len(r.Versions), "earlier version")})
	}
	for _, tag := range r.Tags {
		line := fmt.Sprintf("tag %s: version %d", tag.Name, tag.Version)
		if tag.Branch != "" {
			line += " of " + tag.Branch
		}
		rows = append(rows, []string{line})
	}
	for _, branch := range r.Branches {
		rows = append(rows, []string{"branch " + branch})
	}
	return rows
}

func (p *printer) findings(r *Report) {
	if r.Findings != nil {
		p.WriteString("\nFindings\n")
		if len(r.Findings) == 0 {
			p.WriteString("  none\n")
		}
	}
	for _, f := range r.Findings {
		fmt.Fprintf(p, "  %s %s\n", f.Severity, f.Code)
		p.paragraph(f.Message)
		if f.Caveat != nil {
			p.paragraph("Caveat: " + *f.Caveat)
		}
	}
	if len(r.Errors) > 0 {
		p.WriteString("\nCould not be read\n")
	}
	for _, failure := range r.Errors {
		fmt.Fprintf(p, "  %s: %s\n", failure.Part, failure.Code)
		p.paragraph(failure.Message)
	}
}
