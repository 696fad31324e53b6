using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;

namespace Microsoft.ML.OnnxRuntime;

public sealed class OrtValue : SafeHandleZeroOrMinusOneIsInvalid
{
    public OrtValue() : base(ownsHandle: true)
    {
    }

    internal OrtValue(IntPtr value) : this() => SetHandle(value);

    public float First => BitConverter.Int32BitsToSingle(Marshal.ReadInt32(Data));

    private IntPtr Data
    {
        get
        {
            NativeMethods.Check(NativeMethods.OrtGetTensorMutableData(handle, out IntPtr data));
            return data;
        }
    }

    public static OrtValue From(float[] values)
    {
        const int Float = 1;
        long length = values.Length;
        NativeMethods.Check(NativeMethods.OrtGetAllocatorWithDefaultOptions(out IntPtr allocator));
        NativeMethods.Check(NativeMethods.OrtCreateTensorAsOrtValue(allocator, ref length, 1, Float, out IntPtr made));
        var value = new OrtValue(made);
        Marshal.Copy(values, 0, value.Data, values.Length);
        return value;
    }

    protected override bool ReleaseHandle()
    {
        NativeMethods.OrtReleaseValue(handle);
        return true;
    }
}

public sealed class InferenceSession
{
    private static readonly IntPtr[] Inputs = { Marshal.StringToCoTaskMemUTF8("x") };
    private static readonly IntPtr[] Outputs = { Marshal.StringToCoTaskMemUTF8("y") };
    private readonly IntPtr session;

    public InferenceSession(string path)
    {
        const int Errors = 3;
        IntPtr name = Marshal.StringToCoTaskMemUTF8(path);
        NativeMethods.Check(NativeMethods.OrtCreateEnv(Errors, name, out IntPtr environment));
        NativeMethods.Check(NativeMethods.OrtCreateSessionOptions(out IntPtr options));
        NativeMethods.Check(NativeMethods.OrtSetIntraOpNumThreads(options, 1));
        NativeMethods.Check(NativeMethods.OrtCreateSession(environment, name, options, out session));
    }

    public OrtValue Run(OrtValue input)
    {
        IntPtr value = input.DangerousGetHandle();
        IntPtr output = IntPtr.Zero;
        NativeMethods.Check(NativeMethods.OrtRun(session, IntPtr.Zero, Inputs, ref value, 1, Outputs, 1, ref output));
        GC.KeepAlive(input);
        return new OrtValue(output);
    }
}

internal static class NativeMethods
{
    private static readonly IntPtr Table = Marshal.GetDelegateForFunctionPointer<GetApi>(Marshal.ReadIntPtr(OrtGetApiBase()))(16);

    internal static CreateEnv OrtCreateEnv = Slot<CreateEnv>(3);
    internal static CreateSession OrtCreateSession = Slot<CreateSession>(7);
    internal static RunSession OrtRun = Slot<RunSession>(9);
    internal static Give OrtCreateSessionOptions = Slot<Give>(10);
    internal static SetNumber OrtSetIntraOpNumThreads = Slot<SetNumber>(24);
    internal static CreateTensor OrtCreateTensorAsOrtValue = Slot<CreateTensor>(48);
    internal static GetData OrtGetTensorMutableData = Slot<GetData>(51);
    internal static Give OrtGetAllocatorWithDefaultOptions = Slot<Give>(78);
    internal static Release OrtReleaseValue = Slot<Release>(96);

    internal delegate IntPtr GetApi(uint version);

    internal delegate IntPtr CreateEnv(int level, IntPtr name, out IntPtr environment);

    internal delegate IntPtr CreateSession(IntPtr environment, IntPtr path, IntPtr options, out IntPtr session);

    internal delegate IntPtr RunSession(
        IntPtr session, IntPtr options, IntPtr[] inputNames, ref IntPtr inputs, nint inputCount, IntPtr[] outputNames, nint outputCount, ref IntPtr outputs);

    internal delegate IntPtr Give(out IntPtr result);

    internal delegate IntPtr SetNumber(IntPtr options, int number);

    internal delegate IntPtr CreateTensor(IntPtr allocator, ref long shape, nint rank, int type, out IntPtr value);

    internal delegate IntPtr GetData(IntPtr value, out IntPtr data);

    internal delegate void Release(IntPtr value);

    internal static void Check(IntPtr status)
    {
        if (status != IntPtr.Zero)
        {
            throw new InvalidOperationException("ONNX Runtime failed");
        }
    }

    private static T Slot<T>(int index) => Marshal.GetDelegateForFunctionPointer<T>(Marshal.ReadIntPtr(Table, index * IntPtr.Size));

    [DllImport("onnxruntime")]
    private static extern IntPtr OrtGetApiBase();
}
