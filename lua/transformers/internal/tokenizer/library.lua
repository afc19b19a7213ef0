---Gives the functions of THTokenizer.h.
return require 'torch.internal.optionalLibrary' {
   name = 'THTokenizer',
   type = 'THTokenizerToken',
   lack = 'has no tokenizers: install utf8proc and PCRE2 (Debian: libutf8proc-dev libpcre2-dev)',
   needs = 'utf8proc or PCRE2 (Debian: libutf8proc-dev libpcre2-dev)',
}
