namespace Tenure.Tool;

/// <summary>What .NET 6 has no calls for. The numbers and layouts are the same on x86-64 and aarch64.</summary>
internal static unsafe class Libc
{
    public const int BrokenPipe = 13, Exists = 17;
    public const int CanExecute = 1, ExclusiveLock = 2, WorkingDirectory = -100, NoFollow = 0x100, BasicStatus = 0x7ff;
    private const string Name = "libc.so.6";

    [StructLayout(LayoutKind.Explicit, Size = 256)]
    public struct Status
    {
        [FieldOffset(20)] public uint User;
        [FieldOffset(28)] public ushort Mode;
    }

    public static byte[] Text(string text) => System.Text.Encoding.UTF8.GetBytes(text + '\0');

    /// <summary>Throws for the result of a call that failed on <paramref name="path"/>.</summary>
    public static int Check(int result, string path) =>
        result >= 0 ? result : throw new IOException($"{path}: {Marshal.PtrToStringUTF8(strerror(Marshal.GetLastWin32Error()))}");

    [DllImport(Name)] public static extern uint geteuid();
    [DllImport(Name)] public static extern int access(byte[] path, int mode);
    [DllImport(Name)] public static extern IntPtr signal(int number, IntPtr handler);
    [DllImport(Name, SetLastError = true)] public static extern int chmod(byte[] path, uint mode);
    [DllImport(Name, SetLastError = true)] public static extern int creat(byte[] path, uint mode);
    [DllImport(Name, SetLastError = true)] public static extern int execv(byte[] path, byte** arguments);
    [DllImport(Name, SetLastError = true)] public static extern int flock(int descriptor, int operation);
    [DllImport(Name, SetLastError = true)] public static extern int mkdir(byte[] path, uint mode);
    [DllImport(Name, SetLastError = true)] public static extern int statx(int folder, byte[] path, int flags, uint mask, out Status status);
    [DllImport(Name)] private static extern IntPtr strerror(int number);
}
