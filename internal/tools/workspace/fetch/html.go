package fetch

import (
	"net/url"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// htmlText keeps a page's words, headings, lists, code and links, in the manner of Markdown. It reads tokens and
// builds no tree, so that its time is linear however the page is nested.
func htmlText(source string, base *url.URL) string {
	page := pageText{base: base, linkBudget: MaxBytes}
	tokens := html.NewTokenizer(strings.NewReader(source))
	for {
		switch kind := tokens.Next(); kind {
		case html.ErrorToken:
			return page.out.String()
		case html.TextToken:
			page.text(string(tokens.Text()))
		case html.StartTagToken:
			page.open(tokens.Token())
		case html.SelfClosingTagToken:
			tokens.NextIsNotRawText()
			tag := tokens.Token()
			page.open(tag)
			page.close(tag)
		case html.EndTagToken:
			page.close(tokens.Token())
		}
	}
}

type pageText struct {
	out  strings.Builder
	base *url.URL
	// newlines, space and marker are written only when the next word comes, so that empty elements leave nothing
	// behind.
	newlines int
	space    bool
	marker   string
	// unseen and preformatted count the open elements of each kind.
	unseen, preformatted int
	link                 string
	linkStart            int
	// linkBudget bounds the bytes of links, each of which may repeat a long base.
	linkBudget int
}

func (p *pageText) open(tag html.Token) {
	if isUnseen(tag.DataAtom) {
		p.unseen++
	}
	if p.unseen > 0 {
		return
	}
	p.newlines = max(p.newlines, newlinesAround(tag.DataAtom))
	switch tag.DataAtom {
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		p.marker = strings.Repeat("#", int(tag.Data[1]-'0')) + " "
	case atom.Li:
		p.marker = "- "
	case atom.Td, atom.Th:
		if p.newlines == 0 {
			p.marker, p.space = "| ", true
		}
	case atom.Pre:
		p.preformatted++
	case atom.Img:
		p.text(" " + attribute(tag, "alt") + " ")
	case atom.A:
		p.link, p.linkStart = p.resolve(attribute(tag, "href")), p.out.Len()
	}
}

func (p *pageText) close(tag html.Token) {
	if p.unseen > 0 {
		if isUnseen(tag.DataAtom) {
			p.unseen--
		}
		return
	}
	switch tag.DataAtom {
	case atom.Pre:
		p.preformatted = max(0, p.preformatted-1)
	case atom.A:
		if p.link != "" && p.out.Len() > p.linkStart {
			p.out.WriteString(" (" + p.link + ")")
		}
		p.link = ""
	case atom.Li, atom.Tr, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		p.marker = ""
	}
	p.newlines = max(p.newlines, newlinesAround(tag.DataAtom))
}

func (p *pageText) text(text string) {
	switch {
	case p.unseen > 0:
	case p.preformatted > 0:
		p.write(text)
	default:
		p.space = p.space || strings.TrimLeftFunc(text, unicode.IsSpace) != text
		if words := strings.Fields(text); len(words) > 0 {
			p.write(strings.Join(words, " "))
			p.space = strings.TrimRightFunc(text, unicode.IsSpace) != text
		}
	}
}

func (p *pageText) write(text string) {
	switch {
	case p.out.Len() == 0:
	case p.newlines > 0:
		p.out.WriteString(strings.Repeat("\n", p.newlines))
	case p.space:
		p.out.WriteByte(' ')
	}
	p.out.WriteString(p.marker + text)
	p.newlines, p.space, p.marker = 0, false, ""
}

// resolve gives a link that the model could fetch, or nothing.
func (p *pageText) resolve(href string) string {
	if href == "" || href[0] == '#' || p.linkBudget <= 0 {
		return ""
	}
	target, err := p.base.Parse(strings.TrimSpace(href))
	if err != nil || target.Scheme != "http" && target.Scheme != "https" {
		return ""
	}
	link := target.String()
	p.linkBudget -= len(link)
	return link
}

func attribute(tag html.Token, name string) string {
	for _, attribute := range tag.Attr {
		if attribute.Key == name {
			return attribute.Val
		}
	}
	return ""
}

func isUnseen(tag atom.Atom) bool {
	switch tag {
	case atom.Script, atom.Style, atom.Noscript, atom.Template, atom.Svg, atom.Iframe:
		return true
	}
	return false
}

func newlinesAround(tag atom.Atom) int {
	switch tag {
	case atom.P, atom.Pre, atom.Blockquote, atom.Table, atom.Ul, atom.Ol, atom.Dl, atom.Hr, atom.Title,
		atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		return 2
	case atom.Br, atom.Div, atom.Li, atom.Tr, atom.Dt, atom.Dd, atom.Section, atom.Article, atom.Header, atom.Footer,
		atom.Nav, atom.Main, atom.Aside, atom.Form, atom.Figcaption, atom.Caption, atom.Summary, atom.Option:
		return 1
	}
	return 0
}
