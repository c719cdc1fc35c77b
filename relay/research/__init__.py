"""Work that takes many searches and reads: answering a question, summarising, crawling."""
