/* The files of page/, each as a C string. */
.macro embed name, file
  .globl \name
  .hidden \name
\name:
  .incbin "\file"
  .byte 0
.endm

.section .rodata
embed tenure_page_style, style.css
embed tenure_page_dom, dom.js
embed tenure_page_common, common.js
embed tenure_page_timeline, timeline.js
embed tenure_page_stacks, stacks.js
embed tenure_page_flame, flame.js
embed tenure_page_report, report.js
embed tenure_page_live, live.js
embed tenure_page_plan, plan.js

.section .note.GNU-stack, "", @progbits
