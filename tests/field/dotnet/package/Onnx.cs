// ONNX Runtime, through its table of functions.
using System.Runtime.InteropServices;
using System.Text;
using Microsoft.Win32.SafeHandles;

namespace Contoso.Inference;

public sealed unsafe class Tensor : SafeHandleZeroOrMinusOneIsInvalid
{
    internal Tensor(nint value) : base(ownsHandle: true) => SetHandle(value);

    public static Tensor Filled(int length, float value)
    {
        const int Float = 1;
        long shape = length;
        nint allocator, tensor, data;
        Ort.Call(Ort.GetAllocatorWithDefaultOptions, (nint)(&allocator));
        Ort.Call(Ort.CreateTensorAsOrtValue, allocator, (nint)(&shape), 1, Float, (nint)(&tensor));
        Ort.Call(Ort.GetTensorMutableData, tensor, (nint)(&data));
        new Span<float>((void*)data, length).Fill(value);
        return new Tensor(tensor);
    }

    protected override bool ReleaseHandle()
    {
        ((delegate* unmanaged<nint, void>)Ort.Table[Ort.ReleaseValue])(handle);
        return true;
    }
}

/// <summary>A model from x to y, which lives as long as the process.</summary>
public sealed unsafe class Session
{
    private readonly nint session;

    public Session(string path)
    {
        const int Errors = 3;
        nint environment, options, made;
        fixed (byte* name = Encoding.UTF8.GetBytes(path + '\0'))
        {
            Ort.Call(Ort.CreateEnv, Errors, (nint)name, (nint)(&environment));
            Ort.Call(Ort.DisableTelemetryEvents, environment);
            Ort.Call(Ort.CreateSessionOptions, (nint)(&options));
            Ort.Call(Ort.SetIntraOpNumThreads, options, 1);
            Ort.Call(Ort.CreateSession, environment, (nint)name, options, (nint)(&made));
        }
        session = made;
    }

    public Tensor Run(Tensor input)
    {
        nint value = input.DangerousGetHandle(), output = 0;
        fixed (byte* x = "x\0"u8, y = "y\0"u8)
        {
            byte* from = x, to = y;
            Ort.Call(Ort.Run, session, 0, (nint)(&from), (nint)(&value), 1, (nint)(&to), 1, (nint)(&output));
        }
        GC.KeepAlive(input);
        return new Tensor(output);
    }
}

internal static unsafe class Ort
{
    public const int CreateEnv = 3, DisableTelemetryEvents = 6, CreateSession = 7, Run = 9, CreateSessionOptions = 10;
    public const int SetIntraOpNumThreads = 24, CreateTensorAsOrtValue = 48, GetTensorMutableData = 51;
    public const int GetAllocatorWithDefaultOptions = 78, ReleaseValue = 96;
    public static readonly nint* Table = ((delegate* unmanaged<uint, nint*>)OrtGetApiBase()[0])(16);

    // Every parameter is a word, and a C function ignores those that it does not take.
    public static void Call(
        int slot, nint a, nint b = 0, nint c = 0, nint d = 0, nint e = 0, nint f = 0, nint g = 0, nint h = 0)
    {
        var function = (delegate* unmanaged<nint, nint, nint, nint, nint, nint, nint, nint, nint>)Table[slot];
        if (function(a, b, c, d, e, f, g, h) != 0)
        {
            throw new InvalidOperationException($"function {slot} of ONNX Runtime failed");
        }
    }

    [DllImport("onnxruntime")] private static extern nint* OrtGetApiBase();
}
