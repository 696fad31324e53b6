/// <summary>The program's own start-up hook, which must still run beside tenure's.</summary>
internal static class StartupHook
{
    public static void Initialize() => Console.Error.WriteLine("the program's own hook ran");
}
