// Runs the released client or, with the argument "surface", lists the public surface, a fact on each line.
using System.Reflection;

const BindingFlags Any = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;

if (args.FirstOrDefault() != "surface")
{
    await Released.Client.Run();
    return;
}
Assembly assembly = typeof(Tenure.Scope).Assembly;
foreach (Type type in assembly.GetExportedTypes())
{
    Console.WriteLine($"{type} is {(type.IsValueType ? "a value" : "a reference")}");
    if (!type.IsSealed) Console.WriteLine($"{type} is not sealed");
    if (!type.IsAbstract) Console.WriteLine($"{type} is not abstract");
    for (Type? above = type.BaseType; above != null && above != typeof(object); above = above.BaseType)
    {
        Console.WriteLine($"{type} is a {above}");
    }
    foreach (Type face in type.GetInterfaces().Where(face => face.IsVisible && !type.IsEnum))
    {
        Console.WriteLine($"{type} is a {face}");
    }
    foreach (MemberInfo member in type.GetMembers(Any | BindingFlags.FlattenHierarchy))
    {
        if (member.DeclaringType!.Assembly != assembly || Describe(member) is not string fact) continue;
        // Overriding what System.Object or System.Exception has adds nothing to the surface.
        if (member is MethodInfo method && method.GetBaseDefinition().DeclaringType!.Assembly != assembly) continue;
        Console.WriteLine($"{(member.DeclaringType == type ? "" : "implied ")}{type}: {Shorten(fact)}");
    }
}

static string? Describe(MemberInfo member) => member switch
{
    FieldInfo { IsPublic: true, IsSpecialName: false } field =>
        $"{field.FieldType} {field.Name}{(field.IsLiteral ? $" = {field.GetRawConstantValue()}" : "")}",
    MethodBase method when method.IsPublic || method.IsFamily =>
        (method.IsFamily ? "protected " : "") + (method.IsStatic ? "static " : "") +
        (method is MethodInfo { ReturnType: var result } ? $"{result} " : "") +
        $"{method.Name}({string.Join(", ", method.GetParameters().Select(Parameter))})",
    _ => null,
};

// Callers may name arguments, and their code has the defaults compiled in.
static string Parameter(ParameterInfo one) =>
    $"{one.ParameterType} {one.Name}{(one.HasDefaultValue ? $" = {one.RawDefaultValue switch { null => "default", "" => "\"\"", var value => value }}" : "")}";

static string Shorten(string fact) => fact.Replace("System.", "").Replace("Tenure.", "");
