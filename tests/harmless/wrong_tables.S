// Functions whose unwind tables are wrong, as those of hand-written code and of JITs can be. Each calls its argument.

.macro caller name, lie:vararg
    .globl \name
\name:
    .cfi_startproc
    push %rbp
    mov $0x1000, %ebp
    \lie
    call *%rdi
    pop %rbp
    ret
    .cfi_endproc
.endm

    .text
    caller with_wild_frame, .cfi_def_cfa %rbp, 16
    caller with_huge_frame, .cfi_def_cfa_offset 0x40000000
    caller with_no_frame, .cfi_def_cfa_offset 0
    caller with_unknown_rule, .cfi_escape 0x0f, 1, 0xff

    .section .note.GNU-stack, "", @progbits
