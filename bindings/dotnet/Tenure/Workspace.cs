namespace Tenure;

/// <summary>A scope for loops. Its buffers are cut from one block, which each cycle uses again.</summary>
public sealed unsafe class Workspace : Scope
{
    public Workspace(
        string name, WorkspaceOptions? options = null, Owner? owner = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        owner ??= Current;
        options ??= new WorkspaceOptions();
        ulong made;
        fixed (byte* rawName = Arguments.Utf8(name))
        {
            RawWorkspaceOptions raw = Sized<RawWorkspaceOptions>() with
            {
                Site = Sites.At(line, file, member),
                Name = rawName,
                Space = options.Space.Number,
                Overflow = (uint)options.Overflow,
                Bytes = (ulong)options.Size.Bytes,
                LearningCycles = Arguments.Unsigned32(options.LearningCycles),
                Stream = options.Stream?.Handle ?? 0,
            };
            Check(tenure_workspace_create(owner.Handle, &raw, &made), options);
        }
        Own(made, owner);
    }

    /// <summary>Ends a cycle, and closes all that it owns. A buffer that is held keeps the old block alive.</summary>
    public CloseResult Reset() => (CloseResult)Check(tenure_workspace_reset(Handle));

    public WorkspaceInfo Info()
    {
        RawWorkspaceInfo raw = Sized<RawWorkspaceInfo>();
        Check(tenure_workspace_inspect(Handle, &raw));
        return new WorkspaceInfo(raw);
    }
}
