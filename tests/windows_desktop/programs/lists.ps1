Add-Type -AssemblyName PresentationFramework
$window = [Windows.Markup.XamlReader]::Parse(@'
<Window xmlns="http://schemas.microsoft.com/winfx/2006/xaml/presentation" Title="Lists" Width="400" Height="400">
  <StackPanel>
    <ListBox Name="Virtual" Height="150"/>
    <ListBox Name="Whole" Height="150" VirtualizingPanel.IsVirtualizing="False"/>
  </StackPanel>
</Window>
'@)
foreach ($name in 'Virtual', 'Whole') {
    $window.FindName($name).ItemsSource = [string[]](1..100 | ForEach-Object { "Row $_" })
}
$window.ShowDialog()
