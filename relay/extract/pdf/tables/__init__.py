"""Tables: `ruled` finds those that are drawn, `pdf.order` those that are aligned, and `cells` builds both."""
