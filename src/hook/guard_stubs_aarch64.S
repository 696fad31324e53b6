// Stand-ins for functions whose prototypes are unknown, which C++ cannot forward. See guard_stubs.cpp.

// The layout of Registers.
#define INTEGER(number) (8 * number)
#define RESULT_POINTER 64
#define VECTOR(number) (80 + 16 * number)
#define REGISTERS_SIZE 208

.macro begin_function name
    .globl \name
    .hidden \name
    .type \name, %function
    .balign 16
\name:
    .cfi_startproc
.endm

.macro end_function name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro open_frame
    stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
.endm

.macro close_frame
    mov sp, x29
    ldp x29, x30, [sp], #16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
.endm

.macro move_results instruction, base
    \instruction x0, x1, [\base, #INTEGER(0)]
    \instruction q0, q1, [\base, #VECTOR(0)]
    \instruction q2, q3, [\base, #VECTOR(2)]
.endm

.macro move_arguments instruction, base
    move_results \instruction, \base
    \instruction x2, x3, [\base, #INTEGER(2)]
    \instruction x4, x5, [\base, #INTEGER(4)]
    \instruction x6, x7, [\base, #INTEGER(6)]
    \instruction q4, q5, [\base, #VECTOR(4)]
    \instruction q6, q7, [\base, #VECTOR(6)]
.endm

    .text

// Each takes 16 bytes, and passes its number on in a register that no call uses.
begin_function tenure_guard_stubs
    .set number, 0
    .rept 2048
    hint #34  // bti c
    mov w9, #number
    b tenure_guard_enter
    nop
    .set number, number + 1
    .endr
end_function tenure_guard_stubs

begin_function tenure_guard_enter
    open_frame
    sub sp, sp, #REGISTERS_SIZE
    move_arguments stp, sp
    str x8, [sp, #RESULT_POINTER]
    mov w0, w9
    mov x1, sp
    add x2, x29, #16
    bl tenure_guard_call
    move_results ldp, sp
    close_frame
end_function tenure_guard_enter

// (function, registers, stack, stack_bytes). The last is a multiple of 16.
begin_function tenure_guard_forward
    open_frame
    str x1, [sp, #-16]!
    mov x16, x0
    mov x9, x1
1:  sub x3, x3, #16
    ldr q16, [x2, x3]
    str q16, [sp, #-16]!
    cbnz x3, 1b
    move_arguments ldp, x9
    ldr x8, [x9, #RESULT_POINTER]
    blr x16
    ldr x9, [x29, #-16]
    move_results stp, x9
    close_frame
end_function tenure_guard_forward

    .section .note.GNU-stack, "", %progbits
