// Stand-ins for functions whose prototypes are unknown, which C++ cannot forward. See guard_stubs.cpp.

// The layout of Registers.
#define INTEGER(number) (8 * number)
#define RAX 48
#define VECTOR(number) (64 + 16 * number)
#define REGISTERS_SIZE 192

.macro begin_function name
    .globl \name
    .hidden \name
    .type \name, @function
    .balign 16
\name:
    .cfi_startproc
.endm

.macro end_function name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro open_frame
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
.endm

.macro close_frame
    leave
    .cfi_def_cfa %rsp, 8
    ret
.endm

    .text

// Each takes 16 bytes, and passes its number on in the one register that no call uses.
begin_function tenure_guard_stubs
    .set number, 0
    .rept 2048
    endbr64
    mov $number, %r11d
    jmp tenure_guard_enter
    .balign 16
    .set number, number + 1
    .endr
end_function tenure_guard_stubs

begin_function tenure_guard_enter
    open_frame
    sub $REGISTERS_SIZE, %rsp
    mov %rdi, INTEGER(0)(%rsp)
    mov %rsi, INTEGER(1)(%rsp)
    mov %rdx, INTEGER(2)(%rsp)
    mov %rcx, INTEGER(3)(%rsp)
    mov %r8, INTEGER(4)(%rsp)
    mov %r9, INTEGER(5)(%rsp)
    mov %rax, RAX(%rsp)
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, VECTOR(\n)(%rsp)
    .endr
    mov %r11d, %edi
    mov %rsp, %rsi
    lea 16(%rbp), %rdx
    call tenure_guard_call
    mov RAX(%rsp), %rax
    mov INTEGER(2)(%rsp), %rdx
    movups VECTOR(0)(%rsp), %xmm0
    movups VECTOR(1)(%rsp), %xmm1
    close_frame
end_function tenure_guard_enter

// (function, registers, stack, stack_bytes)
begin_function tenure_guard_forward
    endbr64
    open_frame
    push %rsi
    mov %rdi, %r11
    mov %rsi, %r10
    sub %rcx, %rsp
    and $-16, %rsp
    mov %rsp, %rdi
    mov %rdx, %rsi
    rep movsb
    mov INTEGER(0)(%r10), %rdi
    mov INTEGER(1)(%r10), %rsi
    mov INTEGER(2)(%r10), %rdx
    mov INTEGER(3)(%r10), %rcx
    mov INTEGER(4)(%r10), %r8
    mov INTEGER(5)(%r10), %r9
    mov RAX(%r10), %rax
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups VECTOR(\n)(%r10), %xmm\n
    .endr
    call *%r11
    mov -8(%rbp), %r10
    mov %rax, RAX(%r10)
    mov %rdx, INTEGER(2)(%r10)
    movups %xmm0, VECTOR(0)(%r10)
    movups %xmm1, VECTOR(1)(%r10)
    close_frame
end_function tenure_guard_forward

    .section .note.GNU-stack, "", @progbits
